/**
 * `Virtual ROUNDS` runs virtual threads that yield deep in their stacks, so that they resume with
 * their outer frames still frozen in the heap.
 */
public final class Virtual implements Runnable {
    static final int DEPTH = 150;
    static int rounds;

    static void bottom() {
        for (int i = 0; i < 10; i++) {
            Thread.yield();
            Burn.sink = Burn.spin(20_000);
        }
    }

    /** Some of these arguments go on the stack. */
    static long descend(int depth, long a, long b, long c, long d, long e, long f, long g) {
        if (depth == 1) {
            bottom();
            return a + g;
        }
        return descend(depth - 1, b, c, d, e, f, g, a) + 1;
    }

    public void run() {
        for (int i = 0; i < rounds; i++) {
            Burn.sink = descend(DEPTH, 1, 2, 3, 4, 5, 6, 7);
        }
    }

    public static void main(String[] arguments) throws Exception {
        Burn.seconds();
        rounds = Integer.parseInt(arguments[0]);
        Thread[] threads = new Thread[4];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = (Thread)
                    Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, new Virtual());
        }
        for (Thread thread : threads) {
            while (thread.isAlive()) {
                thread.join(400);
                System.gc();
            }
        }
    }
}
