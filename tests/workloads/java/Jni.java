/** `Jni SECONDS LIBRARY` calls C, which calls Java, which calls C. */
public final class Jni {
    static native void down(long rounds);

    static native void bottom(long rounds);

    /** Goes through machine code that no unwinder can follow. */
    static native void opaque(long rounds);

    static void up(long rounds) {
        Burn.sink = Burn.spin(rounds);
        bottom(rounds);
    }

    static void run(double seconds) {
        while (Burn.seconds() < seconds) {
            for (int i = 0; i < 100; i++) {
                down(3000);
                opaque(3000);
            }
        }
    }

    public static void main(String[] arguments) {
        System.load(arguments[1]);
        run(Double.parseDouble(arguments[0]));
    }
}
