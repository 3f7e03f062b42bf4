// Adds work that goes from Go into C, and from there back into Go.
package main

// void c_outer(void);
// void c_calls_back(void);
import "C"

//export backInGo
func backInGo() { leaf(100000) }

func intoC() { C.c_outer() }

func throughC() { C.c_calls_back() }

func init() {
	kinds["c"] = intoC
	kinds["callback"] = throughC
}
