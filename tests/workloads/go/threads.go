// threads SECONDS: spends that much CPU time where threads begin and end.
package main

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
)

func main() {
	seconds, err := strconv.ParseFloat(os.Args[1], 64)
	if err != nil {
		panic(err)
	}
	var usage syscall.Rusage
	for float64(usage.Utime.Nano()+usage.Stime.Nano())/1e9 < seconds {
		done := make(chan bool)
		// A goroutine that ends while locked to its thread ends the thread.
		go func() {
			runtime.LockOSThread()
			close(done)
		}()
		<-done
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			panic(err)
		}
	}
}
