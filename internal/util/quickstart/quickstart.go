// Package quickstart keeps the garbage collector from running while the program's packages are initialised, which is
// a quarter of the time that a start takes. It imports so little that it is initialised before most of them.
package quickstart

import "runtime/debug"

// A child process never gets to main, so the collector is only put off, until the heap has 40 MiB, and not turned off.
var usual = debug.SetGCPercent(1000)

// Done gives the collector its usual setting back.
func Done() { debug.SetGCPercent(usual) }
