import java.util.concurrent.CountDownLatch;

/** Sleeps in nap() and waits for a lock in contend(). Prints the seconds that each took. */
public class Waits {
    static void nap() throws InterruptedException {
        for (int i = 0; i < 60; i++) {
            Thread.sleep(25);
        }
    }

    static void contend() {
        synchronized (Waits.class) {
            Thread.yield();
        }
    }

    static synchronized void hold(CountDownLatch held) {
        held.countDown();
        try {
            Thread.sleep(500);
        } catch (InterruptedException error) {
            throw new AssertionError(error);
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        long start = System.nanoTime();
        nap();
        System.out.println((System.nanoTime() - start) / 1e9);
        CountDownLatch held = new CountDownLatch(1);
        new Thread(() -> hold(held)).start();
        held.await();
        start = System.nanoTime();
        contend();
        System.out.println((System.nanoTime() - start) / 1e9);
    }
}
