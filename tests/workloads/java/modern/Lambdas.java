package modern;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Proxy;

/** `modern.Lambdas ROUNDS` works below classes that the JDK generates and numbers. */
public final class Lambdas {
    static volatile long sink;

    static void größe𠮷() {
        for (int i = 0; i < 100_000; i++) {
            sink++;
        }
    }

    public static void main(String[] arguments) throws Exception {
        MethodHandle handle =
                MethodHandles.lookup().findStatic(Lambdas.class, "größe𠮷", MethodType.methodType(void.class));
        Runnable proxy = (Runnable) Proxy.newProxyInstance(
                Lambdas.class.getClassLoader(), new Class<?>[] {Runnable.class}, (self, method, given) -> {
                    handle.invokeExact();
                    return null;
                });
        for (int i = Integer.parseInt(arguments[0]); i > 0; i--) {
            proxy.run();
        }
    }
}
