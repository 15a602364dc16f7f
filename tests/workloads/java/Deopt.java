/** `Deopt SECONDS` burns CPU time below a compiled frame that has been deoptimised. */
public final class Deopt {
    static class Only {
        long value() {
            return 1;
        }
    }

    /** Loading this breaks the compiler's assumption that value() has one implementation. */
    static final class Other extends Only {
        long value() {
            return 2;
        }
    }

    static Only only = new Only();

    /** Run with this method kept out of its callers. */
    static void apart(double seconds) throws Exception {
        if (seconds > 0) {
            Class.forName("Deopt$Other");
            afterwards(seconds);
        }
    }

    static void afterwards(double seconds) {
        for (double end = Burn.seconds() + seconds; Burn.seconds() < end; ) {
            Burn.sink = Burn.spin(100_000);
        }
    }

    static long inner(double seconds) throws Exception {
        apart(seconds); // inner calls
        return only.value();
    }

    static long outer(double seconds) throws Exception {
        return inner(seconds) + 1; // outer calls
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 200_000; i++) {
            Burn.sink = outer(0);
        }
        outer(Double.parseDouble(arguments[0]));
    }
}
