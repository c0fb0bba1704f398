package cluster

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/role"
)

func TestOneFailingStepDoesNotHideAnother(t *testing.T) {
	var log strings.Builder
	node := NewNode(role.Env{Log: slog.New(slog.NewTextHandler(&log, nil))})
	for _, step := range []string{"first", "first", "second", "first"} {
		node.Warn(step, errors.New("no reply"))
	}
	if strings.Count(log.String(), "step=first") != 1 || strings.Count(log.String(), "step=second") != 1 {
		t.Errorf("each step should be logged once:\n%s", log.String())
	}
}
