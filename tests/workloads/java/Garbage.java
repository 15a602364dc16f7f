/** `Garbage SECONDS` keeps the collector busy, and stores references through its barriers. */
public final class Garbage {
    static final Object[] KEPT = new Object[1 << 15];

    static Object[] chain(int length) {
        Object[] first = null;
        for (int i = 0; i < length; i++) {
            first = new Object[] {first, new byte[i * 8]};
        }
        return first;
    }

    static void fill() {
        for (int i = 0; i < KEPT.length; i += 3) {
            KEPT[(i + (int) Burn.sink) % KEPT.length] = chain(i % 8);
        }
    }

    public static void main(String[] arguments) {
        double seconds = Double.parseDouble(arguments[0]);
        for (; Burn.seconds() < seconds; Burn.sink++) {
            fill();
        }
    }
}
