// Command fakeagy stands in for agy.
package main

import "github.com/belay/belay/test/fake/fakeagy"

func main() { fakeagy.Main() }
