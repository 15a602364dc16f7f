import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;

/** Calls the C library's qsort, which calls back. */
public final class Sort {
    static int compare(MemorySegment left, MemorySegment right) {
        return Integer.compare(left.get(JAVA_INT, 0), right.get(JAVA_INT, 0));
    }

    public static void main(String[] arguments) throws Throwable {
        Linker linker = Linker.nativeLinker();
        MethodHandle qsort = linker.downcallHandle(
                linker.defaultLookup().find("qsort").get(),
                FunctionDescriptor.ofVoid(ADDRESS, JAVA_LONG, JAVA_LONG, ADDRESS));
        MemoryLayout pointer = ADDRESS.withTargetLayout(JAVA_INT);
        FunctionDescriptor type = FunctionDescriptor.of(JAVA_INT, pointer, pointer);
        MethodHandle compare = MethodHandles.lookup().findStatic(Sort.class, "compare", type.toMethodType());
        MemorySegment callback = linker.upcallStub(compare, type, Arena.global());
        MemorySegment numbers = Arena.global().allocate(JAVA_INT, 1000);
        for (int i = 0; i < 4000; i++) {
            qsort.invokeExact(numbers, 1000L, JAVA_INT.byteSize(), callback);
        }
    }
}
