// Writes Go's own CPU, block and heap profiles.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"
)

var sink uint64

func mix(value uint64) uint64 {
	for i := 0; i < 1000000; i++ {
		value = value*6364136223846793005 + 1
	}
	return value
}

func spin(context.Context) {
	for usage := (syscall.Rusage{}); usage.Utime.Nano() < 3e8; {
		sink = mix(sink)
		check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func create(name string) *os.File {
	file, err := os.Create(name + ".pprof")
	check(err)
	return file
}

func main() {
	runtime.SetBlockProfileRate(1)
	check(pprof.StartCPUProfile(create("cpu")))
	pprof.Do(context.Background(), pprof.Labels("job", "mixing"), spin)
	pprof.StopCPUProfile()
	<-time.After(10 * time.Millisecond)
	for _, name := range []string{"block", "heap"} {
		check(pprof.Lookup(name).WriteTo(create(name), 0))
	}
}
