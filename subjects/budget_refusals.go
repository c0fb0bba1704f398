package subjects

import "github.com/nats-io/nats.go"

// budgetRefusalSubject is one that the first release's NATS permissions already allow edges and workers.
const budgetRefusalSubject = workerPrefix + "budgets"

type budgetRefusal struct {
	Tenant string `json:"tenant"`
}

// SendBudgetRefusal tells the workers that a tenant's hard budget has refused a job. The next refusal makes up for a lost one.
func (b *Bus) SendBudgetRefusal(tenant string) {
	_ = b.send(budgetRefusalSubject, "", &budgetRefusal{tenant}, nil)
}

// OnBudgetRefusal calls fn for each SendBudgetRefusal, until stop is called.
func (b *Bus) OnBudgetRefusal(fn func(tenant string)) (stop func(), err error) {
	return b.listen(budgetRefusalSubject, "", func(msg *nats.Msg) {
		var refusal budgetRefusal
		if _, err := decode(msg.Data, &refusal); err == nil {
			fn(refusal.Tenant)
		}
	})
}
