package async

import (
	"sync"
	"testing"
)

func TestGoRunsAllTasksAtOnceAndKeepsFewGoroutines(t *testing.T) {
	for range 2 { // the second round uses the goroutines of the first
		const tasks = 2 * maxIdle
		var started sync.WaitGroup
		started.Add(tasks)
		for range tasks {
			Go(func() { started.Done(); started.Wait() })
		}
		started.Wait()
	}
	idle.Lock()
	defer idle.Unlock()
	if len(idle.workers) > maxIdle {
		t.Errorf("%d goroutines wait for work", len(idle.workers))
	}
}
