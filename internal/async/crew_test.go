package async

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// synctest fails the test if a task waits for another, or if a goroutine is left at the end.
func TestACrewRunsAllTasksAtOnceAndLeavesNoGoroutine(t *testing.T) {
	synctest.Test(t, func(*testing.T) {
		crew := NewCrew()
		for _, tasks := range []int{3, 10} {
			var started sync.WaitGroup
			started.Add(tasks)
			for range tasks {
				crew.Go(func() { started.Done(); started.Wait() })
			}
			started.Wait()
			synctest.Wait()
		}
		time.Sleep(2 * crewIdle)
	})
}
