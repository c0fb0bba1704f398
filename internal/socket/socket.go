// Package socket makes the many small reads and writes of a stream cheaper.
//
// Go tells its scheduler of each system call, in case that blocks. In a process that is idle between events, this wakes
// the runtime's monitor thread each time, which costs about a tenth of a stream's CPU. A call on a network socket never
// blocks, so a small one can go unannounced.
package socket
