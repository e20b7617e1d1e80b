package spark

import (
	"context"
	"sync"
)

// meetings hands a value from one goroutine to one other, by key, whichever comes first.
type meetings[K comparable, V any] struct {
	mu     sync.Mutex
	places map[K]*meeting[V]
}

type meeting[V any] struct {
	hand    chan V
	present int
}

// give reports whether the value was taken before ctx ended.
func (m *meetings[K, V]) give(ctx context.Context, key K, value V) bool {
	hand, leave := m.enter(key)
	defer leave()
	select {
	case hand <- value:
		return true
	case <-ctx.Done():
		return false
	}
}

func (m *meetings[K, V]) take(ctx context.Context, key K) (value V, err error) {
	hand, leave := m.enter(key)
	defer leave()
	select {
	case value = <-hand:
		return value, nil
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
}

func (m *meetings[K, V]) enter(key K) (hand chan V, leave func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.places == nil {
		m.places = map[K]*meeting[V]{}
	}
	if m.places[key] == nil {
		m.places[key] = &meeting[V]{hand: make(chan V)}
	}
	place := m.places[key]
	place.present++
	return place.hand, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if place.present--; place.present == 0 {
			delete(m.places, key)
		}
	}
}
