package opencode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"remit/internal/gateway"
)

// A statusError is the status of an HTTP reply other than 200.
type statusError int

func (e statusError) Error() string { return fmt.Sprintf("HTTP %d", int(e)) }

const (
	fetchTimeout = 30 * time.Second
	maxFetched   = 8 << 20
)

// fetch returns the body of a reply. Its error does not quote the address, which may hold a token.
func fetch(ctx context.Context, method, address string, header http.Header, body string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err != nil {
		return nil, errors.New("the address is not a URL")
	}
	maps.Copy(req.Header, header)
	res, err := (&http.Client{Transport: gateway.Transport(), Timeout: fetchTimeout}).Do(req)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return nil, statusError(res.StatusCode)
	}
	return io.ReadAll(http.MaxBytesReader(nil, res.Body, maxFetched))
}
