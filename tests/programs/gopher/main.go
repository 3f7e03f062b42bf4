// Runs each kind of work named on the command line for some CPU time: gopher MILLISECONDS KIND...
// With GO_PROFILE set, it also profiles itself into that file.
package main

import (
	"os"
	"os/signal"
	"runtime/pprof"
	"strconv"
	"syscall"
	"time"
)

var (
	sink  uint64
	kept  [][]byte
	kinds = map[string]func(){
		"compute": compute, "clock": clock, "allocate": allocate, "grow": grow,
		"switch": switchOften, "syscall": callKernel, "signal": signalSelf,
	}
)

func square(value uint64) uint64 { return value*value + 1 }

//go:noinline
func leaf(rounds int) {
	value := sink
	for i := 0; i < rounds; i++ {
		value = square(square(value))
	}
	sink = value
}

func viaInlined() { leaf(300000) }

//go:noinline
func viaCall() { leaf(100000) }

func compute() {
	viaInlined()
	viaCall()
}

func clock() {
	for i := 0; i < 10000; i++ {
		sink += uint64(time.Now().UnixNano())
	}
}

func allocate() {
	kept = nil
	for i := 0; i < 2000; i++ {
		kept = append(kept, make([]byte, 100+i%7*8000))
	}
}

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + 1
}

func grow() {
	done := make(chan int)
	go func() { done <- descend(2000) }()
	<-done
}

func switchOften() {
	numbers := make(chan int)
	go func() {
		for i := 0; i < 1000; i++ {
			numbers <- i
		}
		close(numbers)
	}()
	for range numbers {
	}
}

func callKernel() {
	for i := 0; i < 1000; i++ {
		syscall.Getppid()
	}
}

func signalSelf() {
	for i := 0; i < 100; i++ {
		syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGUSR1)
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR1)
	if file, err := os.Create(os.Getenv("GO_PROFILE")); err == nil {
		pprof.StartCPUProfile(file)
		defer pprof.StopCPUProfile()
	}
	ms, _ := strconv.Atoi(os.Args[1])
	for _, kind := range os.Args[2:] {
		for end := cpuTime() + time.Duration(ms)*time.Millisecond; cpuTime() < end; {
			kinds[kind]()
		}
	}
}
