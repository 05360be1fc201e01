package parallel

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

func TestForVisitsEachIndexOnce(t *testing.T) {
	for _, threads := range []int{1, 2, 7, 100} {
		for _, count := range []int{0, 1, 5, 1000} {
			// Each worker appends without a lock, so the race detector sees a shared one.
			byWorker := make([][]int, threads)
			For(threads, count, func(worker, i int) { byWorker[worker] = append(byWorker[worker], i) })
			want := make([]int, count)
			for i := range want {
				want[i] = i
			}
			if got := slices.Sorted(slices.Values(slices.Concat(byWorker...))); !slices.Equal(got, want) {
				t.Errorf("%d threads over %d visited %v", threads, count, got)
			}
		}
	}
}

func TestChunksCoverTheLength(t *testing.T) {
	for length, want := range map[int][][2]int{0: nil, 3: {{0, 3}}, 8: {{0, 4}, {4, 8}}, 9: {{0, 4}, {4, 8}, {8, 9}}} {
		for _, threads := range []int{0, 1, 3} {
			var lock sync.Mutex
			var got [][2]int
			Chunks(threads, length, 4, func(from, to int) {
				lock.Lock()
				defer lock.Unlock()
				got = append(got, [2]int{from, to})
			})
			if slices.SortFunc(got, func(a, b [2]int) int { return a[0] - b[0] }); !slices.Equal(got, want) {
				t.Errorf("%d threads over %d: got %v, want %v", threads, length, got, want)
			}
		}
	}
}

func TestAnyWorkersPanicReachesTheCallerOnceTheOthersEnd(t *testing.T) {
	const threads = 3
	for failing := range threads {
		var started sync.WaitGroup
		var finished atomic.Int32
		started.Add(threads)
		got := func() (cause any) {
			defer func() { cause = recover() }()
			For(threads, threads, func(worker, _ int) {
				started.Done()
				started.Wait() // so that every worker gets an index
				if worker == failing {
					panic(worker)
				}
				finished.Add(1)
			})
			return nil
		}()
		if got != failing || finished.Load() != threads-1 {
			t.Errorf("worker %d panicked: recovered %v after %d others ended", failing, got, finished.Load())
		}
	}
}
