package main

import (
	"github.com/shirou/gopsutil/v4/cpu"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// watchHost gives the share of the CPU time asked for from now on that a virtual machine did not get.
// A delay grows with it, and more so in a program of several threads than in nginx.
func (s *stage) watchHost() (withheld func() float64) {
	read := func() (stolen, asked float64) {
		times, err := cpu.Times(false)
		testbed.Check(s, "read the CPU times", err)
		t := times[0]
		return t.Steal, t.Steal + t.User + t.Nice + t.System + t.Irq + t.Softirq
	}
	stolenBefore, askedBefore := read()
	return func() float64 {
		stolen, asked := read()
		return (stolen - stolenBefore) / (asked - askedBefore)
	}
}
