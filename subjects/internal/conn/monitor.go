package conn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	json "github.com/goccy/go-json"
)

// monitorClient uses no proxy: one that is set for the providers cannot reach NATS.
var monitorClient = &http.Client{Transport: &http.Transport{}, Timeout: TryTimeout / 2}

// ServerStorage asks a server's monitoring port how much JetStream may store there, and how much it does.
// Its errors leave out the address, since status shows them.
func ServerStorage(ctx context.Context, monitorURL string) (size, used uint64, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(monitorURL, "/")+"/varz", nil)
	if err != nil {
		return 0, 0, errors.New("it is not a valid address")
	}
	reply, err := monitorClient.Do(request)
	if err != nil {
		return 0, 0, errors.New("it does not answer")
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return 0, 0, fmt.Errorf("it answers with status %d", reply.StatusCode)
	}
	var server struct {
		JetStream struct {
			Config struct {
				MaxStorage uint64 `json:"max_storage"`
			} `json:"config"`
			Stats struct {
				Storage uint64 `json:"storage"`
			} `json:"stats"`
		} `json:"jetstream"`
	}
	text, err := io.ReadAll(io.LimitReader(reply.Body, 1<<20))
	if err != nil || json.Unmarshal(text, &server) != nil || server.JetStream.Config.MaxStorage == 0 {
		return 0, 0, errors.New("it is not a NATS server with JetStream on disk")
	}
	return server.JetStream.Config.MaxStorage, server.JetStream.Stats.Storage, nil
}
