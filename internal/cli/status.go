package cli

import (
	"github.com/spf13/cobra"

	"github.com/sluice-llm/sluice/internal/api"
)

func statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show each quota's limits and use, each pool's members, what is down, what waits, and each process's configuration",
		Args:  cobra.NoArgs,
		RunE: run(func(v *invocation) error {
			status, err := v.sluice.Status(v.ctx)
			if err != nil {
				return err
			}
			return v.show(status, func() { v.printStatus(status) })
		}),
	}
}

func (p printer) printStatus(status api.Status) {
	p.say("Workers: %d", status.Workers)
	if status.Workers == 0 {
		p.say("Nothing runs until a process has the worker role.")
	}
	p.printStorage(status.Storage)
	if status.UsageBacklog > 0 {
		p.say("Usage messages waiting for the database: %s", number(status.UsageBacklog))
	}
	p.say("")
	p.printLimits(status.At, status.Quotas...)
	p.say("")
	if len(status.Pools) > 0 {
		p.printPools(status.At, status.Pools)
		p.say("")
	}
	if len(status.Providers) > 0 { // an edge of the first release lists none
		p.printHealth(status.At, status.Providers)
		p.say("")
	}
	p.printQueues(status)
	p.printBatchTier(status)
	p.printTenants(status.Tenants)
	if len(status.Webhooks) > 0 {
		p.say("")
		p.printWebhooks(status.At, status.Webhooks)
	}
	if len(status.Pauses) > 0 {
		p.say("")
		p.printPauses(status.Pauses)
	}
	if len(status.Processes) > 0 { // an edge of the first release lists none
		p.say("")
		p.printProcesses(status.Processes)
	}
	for _, note := range status.Notes {
		p.say("%s", note)
	}
}

func (p printer) printStorage(storage api.Storage) {
	if storage.SizeBytes > 0 {
		p.say("Storage: %s free of the %s's %s", byteSize(storage.FreeBytes), storage.Limit, byteSize(storage.SizeBytes))
	}
	for _, tenant := range storage.Largest {
		p.say("  %s stored by %s", byteSize(tenant.StoredBytes), tenant.Tenant)
	}
	if storage.Note != "" {
		p.say("%s", storage.Note)
	}
}

// printQueues lists a pool's jobs under the pool, and not under its members' quotas.
func (p printer) printQueues(status api.Status) {
	rows := [][]string{{"QUOTA", "PRIORITY", "DEPTH", "OLDEST"}}
	add := func(name string, queues []api.QueueDepth) {
		for _, queue := range queues {
			if depth := queue.Depth - queue.Pooled; depth > 0 {
				rows = append(rows, []string{name, queue.Priority, number(depth), seconds(queue.OldestSeconds)})
			}
		}
	}
	for _, pool := range status.Pools {
		rows[0][0] = "POOL OR QUOTA"
		add("@"+pool.Name, pool.Queues)
	}
	for _, q := range status.Quotas {
		add(q.Name, q.Queues)
	}
	if len(rows) == 1 {
		p.say("Nothing is queued.")
		return
	}
	p.table(rows)
	for _, pool := range status.Pools {
		p.printWaits("@"+pool.Name, pool.Waits)
	}
	for _, q := range status.Quotas {
		p.printWaits(q.Name, q.Waits)
	}
}

func (p printer) printWaits(name string, waits []api.Wait) {
	for _, wait := range waits {
		p.say("%s for %s, which %s.", count(wait.Jobs, "job"), name, wait.Message)
	}
}
