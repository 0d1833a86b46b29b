package main

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"time"

	"remit/internal/gateway"
)

// gateway calls a provider on loopback directly and through a gateway, all in this process.
func (b *bench) gateway() error {
	const small, large, requests = 1 << 20, 100 << 20, 200
	var size int64
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		piece := make([]byte, 16<<10)
		for sent := int64(0); sent <= size; sent += int64(len(piece)) {
			_, _ = w.Write(piece) // The reader checks what it gets.
		}
	}))
	defer provider.Close()
	base, _ := url.Parse(provider.URL)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	authorize := func(context.Context) (gateway.Credential, error) { return gateway.Credential{Key: "key"}, nil }
	g := gateway.Serve(listener, gateway.Upstream{URL: base, Authorize: authorize}, func(gateway.Refusal) {})
	defer g.Close()

	call := func(address string) (firstByte span, heap memory) {
		g.Stepped()
		req, _ := http.NewRequest(http.MethodPost, address+"/messages", nil)
		req.Header.Set("X-Api-Key", g.Placeholder)
		began := time.Now()
		res, failed := http.DefaultClient.Do(req)
		if failed != nil {
			err = failed
			return 0, 0
		}
		defer res.Body.Close()
		firstByte = span(time.Since(began))
		var got int64
		for n := int64(1); n > 0; got += n {
			n, _ = io.CopyN(io.Discard, res.Body, small/4)
			if size > 0 {
				heap = max(heap, liveHeap())
			}
		}
		if got < size || res.StatusCode != http.StatusOK {
			err = errors.New("the gateway has not passed a reply on")
		}
		return firstByte, heap
	}
	var direct, through []span
	for range requests {
		first, _ := call(provider.URL)
		second, _ := call(g.URL)
		direct, through = append(direct, first), append(through, second)
	}
	size = small
	_, withSmall := call(g.URL)
	size = large
	_, withLarge := call(g.URL)
	if err == nil {
		printLimit("First byte through the gateway", median(through), median(direct)+span(5*time.Millisecond), median(direct).String()+", direct")
		printRatio("Live heap during a reply of 100 MB", withLarge, withSmall, "of 1 MB", 1.2)
	}
	return err
}

func liveHeap() memory {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return memory(stats.HeapAlloc) //nolint:gosec // No heap is that large.
}
