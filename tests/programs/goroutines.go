// Goroutines whose traced calls sleep, move between threads, outgrow their stacks and panic.
package main

import (
	"fmt"
	"os"
	"runtime"
	"time"
)

//go:noinline
func climb(depth int) int {
	var ballast [128]int

	ballast[depth%128] = depth
	if depth > 1 {
		return climb(depth-1) + ballast[depth%128]
	}
	time.Sleep(20 * time.Millisecond)
	runtime.GC()
	return 1
}

//go:noinline
func risky(value int) int {
	if value%2 == 1 {
		panic("odd")
	}
	return value
}

//go:noinline
func attempt(value int) (result int) {
	defer func() {
		if recover() != nil {
			result = 1000
		}
	}()
	return risky(value)
}

func main() {
	results := make(chan int)
	sum := 0

	for i := 0; i < 8; i++ {
		go func(i int) { results <- climb(200) + attempt(i) }(i)
	}
	for i := 0; i < 8; i++ {
		sum += <-results
	}
	fmt.Println(sum)
	os.Exit(7)
}
