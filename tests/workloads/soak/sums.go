// See sums.c.
package main

import "fmt"

//go:noinline
func inner(number, steps int) (total int) {
	for i := 0; i < steps; i++ {
		total = (total + i*number) % 1000003
	}
	return total
}

func main() {
	var number, steps int
	for {
		if _, err := fmt.Scan(&number, &steps); err != nil {
			return
		}
		fmt.Println(inner(number, steps))
	}
}
