package fair

type flowHeap[T any] []*Flow[T]

// lookahead bounds the search for a flow that is ready. The front of a heap holds its lowest tags, roughly in order.
const lookahead = 64

func (h flowHeap[T]) first(ready func(T) bool) *Flow[T] {
	if ready(h[0].Value) {
		return h[0]
	}
	var best *Flow[T]
	for _, flow := range h[1:min(len(h), lookahead)] {
		if (best == nil || flow.before(best.tag)) && ready(flow.Value) {
			best = flow
		}
	}
	return best
}

func (h flowHeap[T]) Len() int { return len(h) }

func (h flowHeap[T]) Less(i, j int) bool {
	if h[i].start == h[j].start && h[i].fresh == h[j].fresh {
		return h[i].draw < h[j].draw
	}
	return h[i].before(h[j].tag)
}

func (h flowHeap[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *flowHeap[T]) Push(x any) {
	flow := x.(*Flow[T])
	flow.index = len(*h)
	*h = append(*h, flow)
}

func (h *flowHeap[T]) Pop() any {
	last := len(*h) - 1
	flow := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	flow.index = -1
	return flow
}
