/** `Calls SECONDS` spends its time between methods: in prologues, epilogues, stubs and adapters. */
public final class Calls {
    interface Step {
        long take(long value);
    }

    static final class Add implements Step {
        public long take(long value) {
            return first(value) + 1;
        }
    }

    static final class Copy implements Step {
        private final Object[] from = new Object[32];
        private final Object[] to = new Object[32];

        public long take(long value) {
            System.arraycopy(from, 0, to, 0, (int) (value & 31));
            return value + 1;
        }
    }

    static final class Allocate implements Step {
        private Object kept;

        public long take(long value) {
            kept = new Object[] {kept == null ? this : "", new long[(int) (value & 15)]};
            return value + 1;
        }
    }

    /** A test for an interface goes through a stub when the class last passed one for another. */
    static final class Cast implements Step {
        private Object text = "";

        public long take(long value) {
            return value + (text instanceof Comparable ? 1 : 0) + (text instanceof CharSequence ? 1 : 0);
        }
    }

    static final class Throw implements Step {
        private final RuntimeException error = new RuntimeException();

        public long take(long value) {
            try {
                return value % 16 == 0 ? pass() : value;
            } catch (RuntimeException expected) {
                return value + 1;
            }
        }

        synchronized long pass() {
            return fail() + 1;
        }

        long fail() {
            throw error;
        }
    }

    static long first(long value) {
        return second(value, 1, 2, 3, 4, 5, 6, 7) + 1;
    }

    /** Some of these arguments go on the stack. */
    static long second(long value, long a, long b, long c, long d, long e, long f, long g) {
        return third(value + a + g) + b + f;
    }

    static long third(long value) {
        return value ^ 5;
    }

    static long round(Step[] steps, long value) {
        for (Step step : steps) {
            value = step.take(value);
        }
        return value;
    }

    static void run(double seconds) {
        Step[] steps = {new Add(), new Copy(), new Cast(), new Allocate(), new Throw()};
        while (Burn.seconds() < seconds) {
            for (int i = 0; i < 20_000; i++) {
                Burn.sink = round(steps, i);
            }
        }
    }

    public static void main(String[] arguments) {
        Burn.seconds();
        run(Double.parseDouble(arguments[0]));
    }
}
