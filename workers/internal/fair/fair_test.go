package fair

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

func anyClass(int) bool { return true }

// world is a seeded set of backlogged flows, whose jobs cost up to each flow's own most.
type world struct {
	rng     *rand.Rand
	weights []float64
	classOf []int
	most    []float64
}

func newWorld(seed uint64) world {
	w := world{rng: rand.New(rand.NewPCG(seed, 1))}
	for class := range 1 + w.rng.IntN(4) {
		w.weights = append(w.weights, float64(1+w.rng.IntN(64)))
		for range 1 + w.rng.IntN(6) {
			w.classOf, w.most = append(w.classOf, class), append(w.most, float64(1+w.rng.IntN(10)))
		}
	}
	return w
}

func (w world) scheduler(strict bool) (*Scheduler[int], []*Flow[int]) {
	s := New[int](w.weights, strict, w.rng)
	var flows []*Flow[int]
	for i, class := range w.classOf {
		flows = append(flows, s.NewFlow(class, i))
		s.SetActive(flows[i], true)
	}
	return s, flows
}

// departure holds every prefix of a schedule against the fluid ideal, in which each class gets its
// weight's part of all service and each of its flows an equal part of that. It names the first flow
// that is further from it than start-time fair queuing allows.
func (w world) departure(serve func(cost func(flow int) float64) int) error {
	const longest = 10
	var allWeights, total float64
	lanesIn, served := make([]float64, len(w.weights)), make([]float64, len(w.classOf))
	for _, weight := range w.weights {
		allWeights += weight
	}
	for _, class := range w.classOf {
		lanesIn[class]++
	}
	for step := range 3000 {
		var cost float64
		flow := serve(func(flow int) float64 { cost = w.most[flow] * (0.1 + 0.9*w.rng.Float64()); return cost })
		served[flow], total = served[flow]+cost, total+cost
		for flow, class := range w.classOf {
			part := w.weights[class] / allWeights
			bound := longest + longest*(1+part*float64(len(w.weights)))/lanesIn[class]
			if ideal := total * part / lanesIn[class]; math.Abs(served[flow]-ideal) > bound {
				return fmt.Errorf("after %d jobs flow %d has had %.1f, and ideally %.1f", step+1, flow, served[flow], ideal)
			}
		}
	}
	return nil
}

func TestServiceStaysCloseToTheIdeal(t *testing.T) {
	for seed := range uint64(200) {
		w := newWorld(seed)
		s, _ := w.scheduler(false)
		if err := w.departure(func(cost func(int) float64) int {
			flow := s.Next(anyClass)
			s.Charge(flow, cost(flow.Value))
			return flow.Value
		}); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

func TestFirstInFirstOutFailsTheSameCheck(t *testing.T) {
	w := world{rng: rand.New(rand.NewPCG(1, 1)), weights: []float64{4, 1}, classOf: []int{0, 1, 1}, most: []float64{1, 1, 10}}
	arrivals := 0
	if w.departure(func(cost func(int) float64) int { arrivals++; cost(arrivals % 3); return arrivals % 3 }) == nil {
		t.Error("the check passed a schedule that ignores weights and costs")
	}
}

func TestANewcomerIsNextInItsClassAndIdlenessEarnsNothing(t *testing.T) {
	for seed := range uint64(100) {
		w := world{rng: rand.New(rand.NewPCG(seed, 2)), weights: []float64{1}, classOf: make([]int, 2+seed%20)}
		s, flows := w.scheduler(false)
		idle := flows[0]
		s.SetActive(idle, false)
		for range len(flows) + w.rng.IntN(500) {
			s.Charge(s.Next(anyClass), 1)
		}
		s.SetActive(idle, true)
		turns := 0
		for i := range 3 * len(flows) {
			next := s.Next(anyClass)
			if s.Charge(next, 1); next == idle {
				turns++
			} else if i == 0 {
				t.Fatalf("seed %d: flow %d went ahead of the newcomer", seed, next.Value)
			}
		}
		if turns > 4 {
			t.Fatalf("seed %d: the flow that was idle had %d turns in three rounds", seed, turns)
		}
	}
}

func TestAFlowThatEmptiesAfterEveryJobGainsNothingByIt(t *testing.T) {
	s, flows := world{rng: rand.New(rand.NewPCG(1, 3)), weights: []float64{1}, classOf: []int{0, 0}}.scheduler(false)
	turns := 0
	for range 100 {
		next := s.Next(anyClass)
		if s.Charge(next, 1); next == flows[0] {
			turns++
			s.SetActive(next, false)
			s.SetActive(next, true)
		}
	}
	if turns < 49 || turns > 51 {
		t.Errorf("it had %d of 100 turns", turns)
	}
}

func TestStrictServesTheHighestClassThatIsActiveAndAllowed(t *testing.T) {
	for seed := range uint64(100) {
		w := newWorld(seed)
		s, flows := w.scheduler(true)
		active := make([]bool, len(flows))
		for range 200 {
			barred, want := w.rng.IntN(6), len(w.weights)
			for i, flow := range flows {
				active[i] = w.rng.IntN(3) == 0
				if s.SetActive(flow, active[i]); active[i] && w.classOf[i] != barred {
					want = min(want, w.classOf[i])
				}
			}
			next := s.Next(func(class int) bool { return class != barred })
			if next == nil && want == len(w.weights) {
				continue
			} else if next == nil || !active[next.Value] || w.classOf[next.Value] != want {
				t.Fatalf("seed %d: got %+v, want an active flow of class %d", seed, next, want)
			}
			s.Charge(next, 1)
		}
	}
}

// play serves that many jobs of equal cost, and returns each flow's turns and its longest run of them.
func play(s *Scheduler[int], jobs int) (turns, longestRun [2]int) {
	run, previous := 0, -1
	for range jobs {
		next := s.Next(anyClass)
		if s.Charge(next, 1); next.Value != previous {
			run, previous = 0, next.Value
		}
		run++
		turns[next.Value]++
		longestRun[next.Value] = max(longestRun[next.Value], run)
	}
	return turns, longestRun
}

func TestAnInterruptedFlowMakesUpItsTurnsAndShutsNoOneOut(t *testing.T) {
	for name, classOf := range map[string][]int{"in one class": {0, 0}, "in two classes": {0, 1}} {
		s, flows := world{rng: rand.New(rand.NewPCG(1, 4)), weights: []float64{1, 1}, classOf: classOf}.scheduler(false)
		for range 3 { // each try to reach it fails again
			s.Interrupt(flows[0])
			play(s, 20)
			s.SetActive(flows[0], true)
		}
		turns, longestRun := play(s, 400)
		if lead := turns[0] - turns[1]; lead < 56 || lead > 62 || longestRun[0] > 3 {
			t.Errorf("%s: after missing 60 turns it led by %d, with up to %d in a row", name, lead, longestRun[0])
		}
	}
}

func TestAnInterruptedFlowThatProvesEmptyIsOwedNothing(t *testing.T) {
	for name, classOf := range map[string][]int{"in one class": {0, 0}, "in two classes": {0, 1}} {
		s, flows := world{rng: rand.New(rand.NewPCG(1, 5)), weights: []float64{1, 1}, classOf: classOf}.scheduler(false)
		s.Interrupt(flows[0])
		play(s, 60)
		s.SetActive(flows[0], false)
		s.SetActive(flows[0], true)
		if turns, _ := play(s, 400); turns[0] < 199 || turns[0] > 201 {
			t.Errorf("%s: it had %d of 400 turns", name, turns[0])
		}
	}
}

func TestAClassIsNotOwedTheTurnsThatItWasNotAllowed(t *testing.T) {
	s, flows := world{rng: rand.New(rand.NewPCG(1, 6)), weights: []float64{1, 1}, classOf: []int{0, 1}}.scheduler(false)
	for range 60 {
		s.Charge(s.Next(func(class int) bool { return class == 1 }), 1)
	}
	s.Interrupt(flows[0])
	s.SetActive(flows[0], true)
	if turns, _ := play(s, 400); turns[0] < 199 || turns[0] > 201 {
		t.Errorf("it had %d of 400 turns", turns[0])
	}
}

func TestARefusedJobCostsItsFlowButNotItsClass(t *testing.T) {
	s := New[string]([]float64{1, 1}, false, rand.New(rand.NewPCG(1, 1)))
	greedy, quiet, other := s.NewFlow(0, "greedy"), s.NewFlow(0, "quiet"), s.NewFlow(1, "other")
	for _, flow := range []*Flow[string]{greedy, quiet, other} {
		s.SetActive(flow, true)
	}
	s.Charge(greedy, 1000)
	s.RefundClass(greedy, 1000)
	turns := map[string]int{}
	for range 100 {
		flow := s.Next(func(int) bool { return true })
		s.Charge(flow, 1)
		turns[flow.Value]++
	}
	if turns["quiet"] != 50 || turns["other"] != 50 {
		t.Errorf("the turns went to %v", turns)
	}
}
