package par

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestEveryTaskRunsOnceOnAFreeSeat(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	var callers sync.WaitGroup
	for limit := range 4 {
		callers.Go(func() {
			team := Team{Limit: limit}
			taken := make([]atomic.Bool, team.Size())
			for n := range 200 {
				runs := make([]int, n)
				team.Do(n, Func(func(seat, task int) {
					if taken[seat].Swap(true) {
						t.Errorf("seat %d is in use twice", seat)
					}
					runs[task]++
					taken[seat].Store(false)
				}))
				if !slices.Equal(runs, slices.Repeat([]int{1}, n)) {
					t.Errorf("runs of each task: %v", runs)
				}
			}
		})
	}
	callers.Wait()
}

func awaitParked(t *testing.T) {
	for deadline := time.Now().Add(time.Minute); pool.awake.Load() > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a helper still spins")
		}
	}
}

func TestHelpersJoinAndThenPark(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	awaitParked(t)
	var both sync.WaitGroup
	both.Add(2)
	For(2, func(int) { both.Done(); both.Wait() }) // ends only if the tasks overlap
	awaitParked(t)
}

func TestAPanicReachesTheCaller(t *testing.T) {
	defer func() {
		if got := recover(); got != "task 7" {
			t.Errorf("recovered %v", got)
		}
	}()
	For(8, func(i int) {
		if i == 7 {
			panic("task 7")
		}
	})
}

func TestOrderedKeepsOrderAndReadsLittleAhead(t *testing.T) {
	var read atomic.Int32
	endless := func(yield func(int, error) bool) {
		for i := 0; yield(i, nil); i++ {
			read.Add(1)
		}
	}
	var got []int
	for square := range Ordered(3, endless, func(_, i int, _ error) int {
		time.Sleep(time.Duration(2-i%3) * time.Millisecond)
		return i * i
	}) {
		if got = append(got, square); len(got) == 6 {
			break
		}
	}
	if diff := cmp.Diff([]int{0, 1, 4, 9, 16, 25}, got); diff != "" {
		t.Error(diff)
	}
	if n := read.Load(); n > 20 {
		t.Errorf("read %d items to answer 6", n)
	}
}

func TestOrderedAnswersWhileTheInputBlocks(t *testing.T) {
	answered := make(chan int)
	conversation := func(yield func(int, error) bool) {
		for i := 0; i < 3 && yield(i, nil); i++ {
			<-answered
		}
	}
	sum := 0
	for i := range Ordered(2, conversation, func(_, i int, _ error) int { return i }) {
		sum += i
		answered <- i
	}
	if sum != 3 {
		t.Errorf("sum of answers = %d, want 3", sum)
	}
}

func TestACallerThatHasGoneToSleepIsWoken(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	var team Team
	for range 3 {
		var both sync.WaitGroup
		both.Add(2)
		ended := false
		team.Do(2, Func(func(seat, _ int) {
			both.Done()
			both.Wait()
			if seat != 0 {
				time.Sleep(5 * callerPatience)
				ended = true
			}
		}))
		if !ended {
			t.Fatal("Do returned before its helper")
		}
		awaitParked(t)
	}
}
