/* assembly SECONDS: spends that much CPU time in leaf(), below hand-written frames. */
#include "burn.h"

static double seconds;

void leaf(void);
void only_frame_pointer(void);

void leaf(void)
{
    while (cpu_seconds() < seconds)
        spin(1000000);
}

#define FUNCTION(name, body)                                                                     \
    ".text; .p2align 4; .type " #name ", @function\n" #name ":" body ".size " #name ", .-" #name \
    "\n"

/* As OpenSSL does: the stack is realigned, and the old stack pointer kept in the frame. */
__asm__(FUNCTION(saves_sp, ".cfi_startproc; mov %rsp, %rax; .cfi_def_cfa %rax, 8\n"
                           "sub $200, %rsp; and $-64, %rsp; mov %rax, 16(%rsp)\n"
                           ".cfi_escape 0x0f, 5, 0x77, 16, 0x06, 0x23, 8\n"
                           "call based_on_bx; mov 16(%rsp), %rsp; .cfi_def_cfa %rsp, 8\n"
                           "ret; .cfi_endproc\n"));

/* As glibc's lazy binder does. */
__asm__(FUNCTION(based_on_bx, ".cfi_startproc; push %rbx; .cfi_def_cfa_offset 16\n"
                              ".cfi_offset %rbx, -16; mov %rsp, %rbx; .cfi_def_cfa_register %rbx\n"
                              "and $-128, %rsp; call no_tables; mov %rbx, %rsp; pop %rbx\n"
                              ".cfi_def_cfa %rsp, 8; ret; .cfi_endproc\n"));

/* No tables, and neither its prologue nor its way out can be followed. */
__asm__(FUNCTION(only_frame_pointer, "enter $0, $0; and $-32, %rsp; call saves_sp; leave\n"
                                     "pop %rax; jmp *%rax\n"));

/* No tables, and it uses both of the registers that its callers depend on. */
__asm__(FUNCTION(no_tables, "push %rbp; push %rbx; sub $40, %rsp; mov $1, %ebp; mov $2, %ebx\n"
                            "call no_size; add $40, %rsp; pop %rbx; pop %rbp; ret\n"));

__asm__(".text; .p2align 4; no_size: push %rax; call leaf; pop %rax; ret\n");

int main(int argc, char **argv)
{
    seconds = seconds_wanted(argc, argv);
    only_frame_pointer();
    return 0;
}
