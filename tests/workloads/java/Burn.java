import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** What the workloads share. */
final class Burn {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static final long START = THREADS.getCurrentThreadCpuTime();
    static volatile long sink;

    /** The main thread's CPU time since it first asked, which leaves out the JVM's start. */
    static double seconds() {
        return (THREADS.getCurrentThreadCpuTime() - START) / 1e9;
    }

    /** The loop counts in a way that no compiler can, so it keeps its safepoint in every version. */
    static long spin(long rounds) {
        long state = rounds;
        for (double left = rounds; left > 0; left -= 1) {
            state = state * state + 12345; // spinning
        }
        return state;
    }
}
