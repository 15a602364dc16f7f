/** `Replace SECONDS [DEPTH]` stays in one call of a method, so its loop is compiled as it runs. */
public final class Replace {
    static long once(double seconds) {
        long state = 0;
        for (long i = 1; i % 100_000 != 0 || Burn.seconds() < seconds; i++) {
            state = state * state + i;
        }
        return state;
    }

    static long descend(int depth, double seconds) {
        return depth == 0 ? once(seconds) : descend(depth - 1, seconds);
    }

    public static void main(String[] arguments) {
        double seconds = Double.parseDouble(arguments[0]);
        Burn.sink = arguments.length > 1 ? descend(Integer.parseInt(arguments[1]), seconds) : once(seconds);
    }
}
