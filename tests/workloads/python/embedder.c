/* The interpreter as a program that has it in libpython, under a name that says nothing of it. */
int Py_BytesMain(int count, char **arguments);

int main(int count, char **arguments)
{
    return Py_BytesMain(count, arguments);
}
