"""Prints Methods.java. `Methods COUNT SECONDS` spreads its time over that many methods."""

CLASSES, METHODS = 500, 100
MAIN = """
public class Methods {
    static long sink;

    public static void main(String[] arguments) throws Exception {
        Runnable[] parts = new Runnable[Integer.parseInt(arguments[0]) / METHODS];
        for (int i = 0; i < parts.length; i++) {
            parts[i] = (Runnable) Class.forName("Part" + i).getDeclaredConstructor().newInstance();
            parts[i].run();
        }
        System.out.println("ready");
        long end = System.nanoTime() + (long) (Double.parseDouble(arguments[1]) * 1e9);
        while (System.nanoTime() < end)
            for (Runnable part : parts)
                part.run();
    }
}
"""

print(MAIN.replace("METHODS", str(METHODS)))
for part in range(CLASSES):
    print(f"class Part{part} implements Runnable {{")
    for n in range(METHODS):
        loop = f"for (int i = 0; i < 3000; i++) x = x * x + {n};"
        print(f"static long step{n}(long x) {{ {loop} return x; }}")
    calls = "".join(f"x = step{n}(x);" for n in range(METHODS))
    print(f"public void run() {{ long x = Methods.sink; {calls} Methods.sink = x; }} }}")
