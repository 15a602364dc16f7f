import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.function.LongBinaryOperator;

/** See sums.c. Each NUMBER has seven digits, and gets a class and a loader of its own. */
public final class Sums {
    public static final class Template implements LongBinaryOperator {
        public long applyAsLong(long number, long steps) {
            return outer_0000000(number, steps);
        }

        static long outer_0000000(long number, long steps) {
            return inner_0000000(number, steps);
        }

        static long inner_0000000(long number, long steps) {
            long total = 0;
            for (long i = 0; i < steps; i++) {
                total = (total + i * number) % 1000003;
            }
            return total;
        }
    }

    static final class Loader extends ClassLoader {
        LongBinaryOperator make(String text) throws Exception {
            byte[] bytes = text.getBytes(StandardCharsets.ISO_8859_1);
            Class<?> made = defineClass(null, bytes, 0, bytes.length);
            return (LongBinaryOperator) made.getConstructor().newInstance();
        }
    }

    public static void main(String[] arguments) throws Exception {
        byte[] bytes = Sums.class.getResourceAsStream("Sums$Template.class").readAllBytes();
        String template = new String(bytes, StandardCharsets.ISO_8859_1);
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            long number = Long.parseLong(words[0]);
            LongBinaryOperator work = new Loader().make(template.replace("0000000", words[0]));
            System.out.println(work.applyAsLong(number, Long.parseLong(words[1])));
            if (number % 100 == 0) {
                System.gc(); // unloads the classes
            }
        }
    }
}
