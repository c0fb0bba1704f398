package reload

import (
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

func TestAWatchedFileIsTakenOnceItIsSteady(t *testing.T) {
	first, missing := content{text: "first"}, content{err: os.ErrNotExist}
	w := watcher{tried: first, previous: first}
	for i, poll := range []struct {
		file content
		due  bool
	}{
		{first, false},
		{content{text: "sec"}, false}, {content{text: "second"}, false}, {content{text: "second"}, true}, {content{text: "second"}, false},
		{missing, false}, {content{text: "second"}, false}, {content{text: "second"}, false},
		{missing, false}, {missing, true}, {missing, false},
		{content{text: "second"}, false}, {content{text: "second"}, true},
	} {
		if got := w.due(poll.file); got != poll.due {
			t.Fatalf("poll %d: due is %v", i, got)
		}
		if poll.due {
			w.tried = poll.file
		}
	}
}

// announcement is a report, and the providers that were in force when it was sent.
type announcement struct {
	subjects.Process
	inForce []string
}

func startReloader(t *testing.T) (*Reloader, *[]announcement) {
	source := config.Source{Path: "sluice.yaml", Roles: config.AllRoles}
	loaded, err := source.Parse([]byte("providers: {old: {}}"), nil)
	if err != nil {
		t.Fatal(err)
	}
	settings, sent := config.NewLive(loaded.Config), new([]announcement)
	r := New(Options{
		Source: source, Digest: loaded.Digest, Settings: settings, Log: slog.New(slog.DiscardHandler), Registry: prometheus.NewRegistry(),
	}, api.Process{ID: "self"})
	r.AnnounceWith(t.Context(), func(report subjects.Process) {
		*sent = append(*sent, announcement{report, providersOf(settings.Current())})
	})
	return r, sent
}

func TestAProviderIsAnnouncedForAsLongAsItIsInForce(t *testing.T) {
	r, sent := startReloader(t)
	r.reload(content{text: "providers: {new: {}}"})
	var got []string
	for _, a := range *sent {
		got = append(got, strings.Join(a.Providers, "+")+" under "+strings.Join(a.inForce, "+"))
	}
	if want := []string{"old under old", "new+old under old", "new under new"}; !slices.Equal(got, want) {
		t.Fatalf("announced %q, want %q", got, want)
	}
	if first, early, last := (*sent)[0].Config, (*sent)[1].Config, (*sent)[2].Config; early.Digest != first.Digest || last.Digest == first.Digest {
		t.Errorf("the digest must change with the swap: %s, %s, %s", first.Digest, early.Digest, last.Digest)
	}
}

func TestAConfigurationThatARoleRefusesIsNeverAnnounced(t *testing.T) {
	r, sent := startReloader(t)
	_, err := config.Derive(t.Context(), r.options.Settings, func(cfg *config.Config, _ bool) (bool, error) {
		if _, ok := cfg.Providers["new"]; ok {
			return false, errors.New(strings.Repeat("é", maxErrorBytes))
		}
		return true, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	r.reload(content{text: "providers: {new: {}}"})
	first, last := (*sent)[0], (*sent)[len(*sent)-1]
	if len(*sent) != 2 || !slices.Equal(last.Providers, first.Providers) || last.Routes != first.Routes || last.Config.LoadedAt != first.Config.LoadedAt {
		t.Errorf("announced %+v", *sent)
	}
	if !strings.HasSuffix(last.Config.Error, "é... (the log has the rest)") {
		t.Errorf("the error is %q", last.Config.Error)
	}
}

func TestOnlyARegularFileIsReadAgain(t *testing.T) {
	if err := read(t.TempDir()).err; err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("got %v", err)
	}
}
