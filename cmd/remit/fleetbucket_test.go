package main

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"remit/internal/job"
	"remit/internal/tier"
)

const blamesBucket = "the bucket at s3://.* failed"

// behind returns the settings of a machine whose requests to the bucket are
// refused if refuse says so, in a way that the S3 client does not retry.
func (f fleetSettings) behind(refuse func(*http.Request) bool) fleetSettings {
	f.t.Helper()
	address, err := url.Parse(f.bucket)
	if err != nil {
		f.t.Fatal(err)
	}
	endpoint := address.Query().Get("endpoint")
	store := newProxy(strings.TrimPrefix(endpoint, "http://"))
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if refuse(r) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		store.ServeHTTP(w, r)
	}))
	f.t.Cleanup(gate.Close)
	f.bucket = strings.Replace(f.bucket, endpoint, gate.URL, 1)
	return f
}

func TestFleetRidesOutAFailingBucketOrNamesIt(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	var (
		broken atomic.Bool
		tried  sync.Map
	)
	// Each object of a job is refused once.
	f.behind(func(r *http.Request) bool {
		_, again := tried.LoadOrStore(r.Method+r.URL.Path, true)
		jobs := strings.Contains(r.URL.Path, "/seats/") || strings.Contains(r.URL.Path, "/packs/")
		return jobs && (!again || broken.Load())
	}).worker("only", 1, unconfined)
	s := stall(f.submitter(nil))

	broken.Store(true)
	s.release()
	s.check(matches(*s.job(job.Lost, "wait", s.id).Detail, "~^"+blamesBucket))
}

// Budgets are counted from what a worker reports, so it must not go on unheard.
func TestFleetStopsAJobWhoseSubmitterLosesTheBucket(t *testing.T) {
	tier.OnlyInFull(t)
	t.Parallel()
	for name, hangs := range map[string]bool{"it refuses": false, "it hangs": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t)
			f.lostAfter = impatient
			m := f.worker("only", 1, unconfined)
			var broken atomic.Bool
			s := stall(f.behind(func(r *http.Request) bool {
				if hangs && broken.Load() {
					<-r.Context().Done()
				}
				return broken.Load()
			}).submitter(nil))

			broken.Store(true)
			s.awaitLoss(m, blamesBucket)
			broken.Store(false)
			s.resume()
		})
	}
}

func TestFleetLosesAJobWhosePackCannotTravel(t *testing.T) {
	t.Parallel()
	for _, side := range []string{"submitter", "worker"} {
		for _, method := range []string{http.MethodPut, http.MethodGet} {
			t.Run(side+" "+method, func(t *testing.T) {
				t.Parallel()
				f := newFleet(t)
				sides := map[string]fleetSettings{"submitter": f, "worker": f}
				sides[side] = f.behind(func(r *http.Request) bool { return r.Method == method && strings.Contains(r.URL.Path, "/packs/") })
				sides["worker"].worker("only", 1)
				w := sides["submitter"].submitter(nil)
				w.check(matches(*w.job(job.Lost, "wait", w.start(editing)).Detail, "~^"+blamesBucket))
			})
		}
	}
}
