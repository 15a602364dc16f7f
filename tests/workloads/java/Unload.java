import java.io.DataInputStream;
import java.io.InputStream;
import java.lang.management.ManagementFactory;

/**
 * `Unload SECONDS` loads, runs and unloads classes that differ only in a name, so that each takes
 * the addresses of the one before. viaA runs only the name with an A, and so on.
 */
public final class Unload {
    public static final class ClassA implements Runnable {
        public static long sink;

        public void run() {
            for (int i = 0; i < 3000; i++) {
                sink += methodA(i);
            }
        }

        static long methodA(long state) {
            for (int i = 0; i < 300; i++) {
                state = state * state + i;
            }
            return state;
        }
    }

    static final class Loader extends ClassLoader {
        Runnable make(String template, String from, String to) throws Exception {
            byte[] bytes = template.replace(from, to).getBytes("ISO-8859-1");
            return (Runnable) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        }
    }

    static void viaA(Runnable work) {
        work.run();
    }

    static void viaB(Runnable work) {
        work.run();
    }

    static void viaC(Runnable work) {
        work.run();
    }

    static void round(String template, int number) throws Exception {
        String kind = number / 3 % 2 == 0 ? "Class" : "method";
        Runnable work = new Loader().make(template, kind + "A", kind + "ABC".charAt(number % 3));
        for (int i = 0; i < 20; i++) {
            if (number % 3 == 0) {
                viaA(work);
            } else if (number % 3 == 1) {
                viaB(work);
            } else {
                viaC(work);
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        InputStream file = Unload.class.getResourceAsStream("Unload$ClassA.class");
        byte[] bytes = new byte[file.available()];
        new DataInputStream(file).readFully(bytes);
        for (int i = 0; Burn.seconds() < Double.parseDouble(arguments[0]); i++) {
            round(new String(bytes, "ISO-8859-1"), i);
            System.gc();
        }
        if (ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount() < 6) {
            throw new IllegalStateException("too few classes were unloaded");
        }
    }
}
