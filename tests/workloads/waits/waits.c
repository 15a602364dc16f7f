/*
 * waits [busy]: sleeps in nap(), then waits for a lock, a socket and a disk. Prints the seconds
 * that the first two took. With `busy`, two threads pass a byte to and fro, and now and then pause.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))
#define KEEP_FRAME() __asm__ volatile("")

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int sockets[2];

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

FRAME static void nap(void)
{
    for (int i = 0; i < 60; i++)
        usleep(25000);
}

FRAME static void contend(void)
{
    pthread_mutex_lock(&lock);
    KEEP_FRAME();
}

FRAME static int receive(int fd)
{
    char byte;
    return read(fd, &byte, 1) == 1;
}

FRAME static int store(void)
{
    static char bytes[1 << 20];
    int fd = open(".", O_TMPFILE | O_WRONLY, 0600);
    return write(fd, bytes, sizeof(bytes)) > 0 && fsync(fd) == 0;
}

static void *hold(void *unused)
{
    pthread_mutex_lock(&lock);
    send(sockets[1], "", 1, 0);
    usleep(500000);
    pthread_mutex_unlock(&lock);
    usleep(200000);
    send(sockets[1], "", 1, 0);
    return unused;
}

static void *echo(void *unused)
{
    double start = now();
    while (receive(sockets[1]))
        send(sockets[1], "", 1, 0);
    struct timespec cpu;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
    printf("%d %f\n", gettid(), now() - start - (double)cpu.tv_sec - (double)cpu.tv_nsec / 1e9);
    return unused;
}

static int ping_pong(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, echo, NULL);
    for (int round = 0; round < 6; round++) {
        for (int i = 0; i < 10000; i++) {
            send(sockets[0], "", 1, 0);
            receive(sockets[0]);
        }
        usleep(300000);
    }
    close(sockets[0]);
    return pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    (void)argv;
    socketpair(AF_UNIX, SOCK_STREAM, 0, sockets);
    if (argc > 1)
        return ping_pong();
    double start = now();
    nap();
    printf("%f\n", now() - start);
    pthread_t thread;
    pthread_create(&thread, NULL, hold, NULL);
    receive(sockets[0]);
    start = now();
    contend();
    printf("%f\n", now() - start);
    return !receive(sockets[0]) || !store();
}
