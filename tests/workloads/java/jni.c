/* The native methods of Jni.java. */
#include <jni.h>
#include <string.h>
#include <sys/mman.h>

static volatile long sink;

__attribute__((noipa)) static void native_spin(long rounds)
{
    for (long i = 0; i < rounds; i++)
        sink += i;
}

JNIEXPORT void Java_Jni_down(JNIEnv *java, jclass class, jlong rounds)
{
    static jmethodID up;
    if (!up)
        up = (*java)->GetStaticMethodID(java, class, "up", "(J)V");
    native_spin(rounds);
    (*java)->CallStaticVoidMethod(java, class, up, rounds);
    sink++;
}

JNIEXPORT void Java_Jni_bottom(JNIEnv *java, jclass class, jlong rounds)
{
    native_spin(rounds);
    sink++;
}

JNIEXPORT void Java_Jni_opaque(JNIEnv *java, jclass class, jlong rounds)
{
    /* push rbp; xor ebp, ebp; call rsi; pop rbp; ret */
    static const char code[] = "\x55\x31\xed\xff\xd6\x5d\xc3";
    static void (*call)(long, void (*)(long));
    if (!call)
        call = memcpy(mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                      code, sizeof(code));
    call(rounds, native_spin);
    sink++;
}
