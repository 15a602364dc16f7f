// shares SECONDS: spends that much CPU time in main -> run -> heavy 60%, medium 30%, light 10%.
package main

import (
	"os"
	"strconv"
	"syscall"
)

// A round lasts several sampling periods, so that the samples are spread evenly over it.
const steps = 700000

var result uint64

func spin(count int) {
	value := result | 1
	for i := 0; i < count; i++ {
		value *= value
		value *= value
	}
	result = value
}

//go:noinline
func heavy() {
	spin(6 * steps)
}

//go:noinline
func medium() {
	spin(3 * steps)
}

//go:noinline
func light() {
	spin(steps)
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

//go:noinline
func run(seconds float64) {
	for cpuSeconds() < seconds {
		heavy()
		medium()
		light()
	}
}

func main() {
	seconds, err := strconv.ParseFloat(os.Args[1], 64)
	if err != nil {
		panic(err)
	}
	run(seconds)
}
