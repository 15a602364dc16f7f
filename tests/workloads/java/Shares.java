import java.util.Random;

/** `Shares SECONDS` burns that much CPU time: 60% in heavy, 30% in medium, 10% in light. */
public final class Shares {
    static long heavy(long unit) {
        return Burn.spin(6 * unit); // heavy calls
    }

    static long medium(long unit) {
        return Burn.spin(3 * unit);
    }

    static long light(long unit) {
        return Burn.spin(unit);
    }

    static void run(double seconds) {
        // Rounds of varying length cannot fall into step with the sampling clock.
        Random lengths = new Random(1);
        while (Burn.seconds() < seconds) {
            long unit = 20_000 + lengths.nextInt(40_000);
            Burn.sink += heavy(unit); // run calls heavy
            Burn.sink += medium(unit);
            Burn.sink += light(unit);
        }
    }

    public static void main(String[] arguments) {
        Burn.seconds();
        run(Double.parseDouble(arguments[0])); // main calls
    }
}
