// switches SECONDS KIND: spends that much CPU time where Go moves from one stack to another.
package main

/*
void c_outer(void);
void c_calls_back(void);
void c_starts_thread(void);
void c_nothing(void);
*/
import "C"

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var (
	seconds float64
	result  uint64
	kept    []byte
)

func hasTime() bool {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return float64(usage.Utime.Nano()+usage.Stime.Nano())/1e9 < seconds
}

//go:noinline
func leaf() {
	for hasTime() {
		for i := 0; i < 2000000; i++ {
			result = result*result + 1
		}
	}
}

// Makes the runtime move the goroutine's stack.
//
//go:noinline
func grow(depth int) byte {
	var room [1024]byte
	if depth > 0 {
		room[depth] = grow(depth - 1)
	}
	return room[result%1024]
}

//export goCallback
func goCallback() {
	grow(200)
	leaf()
}

//go:noinline
func callsC() {
	for hasTime() {
		C.c_outer()
	}
}

//go:noinline
func callsCOften() {
	for hasTime() {
		for i := 0; i < 10000; i++ {
			C.c_nothing()
		}
	}
}

//go:noinline
func isCalledBack() {
	C.c_calls_back()
}

//go:noinline
func readsClock() {
	for hasTime() {
		for i := 0; i < 100000; i++ {
			time.Now()
		}
	}
}

// ReadMemStats does its work on the system stack.
//
//go:noinline
func usesSystemStack() {
	var stats runtime.MemStats
	for hasTime() {
		for i := 0; i < 100; i++ {
			runtime.ReadMemStats(&stats)
		}
	}
}

// Keeps the collector, the scheduler and preemption by signal busy.
//
//go:noinline
func churns() {
	for i := 0; i < 4; i++ {
		go leaf()
	}
	for hasTime() {
		done := make(chan byte)
		go func() { done <- grow(50) }()
		kept = make([]byte, 1<<16+int(<-done))
		runtime.GC()
	}
}

func main() {
	var err error
	if seconds, err = strconv.ParseFloat(os.Args[1], 64); err != nil {
		panic(err)
	}
	map[string]func(){
		"callsC":          callsC,
		"callsCOften":     callsCOften,
		"isCalledBack":    isCalledBack,
		"foreignThread":   func() { C.c_starts_thread() },
		"readsClock":      readsClock,
		"usesSystemStack": usesSystemStack,
		"churns":          churns,
	}[os.Args[2]]()
}
