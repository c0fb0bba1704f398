package cluster

import (
	"fmt"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

// notableWaste is the part of tpm that must go to unwritten tokens before status remarks on it.
const notableWaste = 0.05

// describeCounting says how a quota with a tpm counts tokens, and what that costs if most of them are never written.
func describeCounting(status *api.QuotaStatus, configured config.TokenCounting, use subjects.QuotaUse) {
	if status.Limits.TPM == 0 {
		return
	}
	status.TokenCounting, status.UnwrittenTPM = string(configured), use.Unwritten
	switch {
	case use.CountsActual:
		status.TokenCounting, status.Sources["token_counting"] = string(config.CountActual), "learned"
	case use.Unwritten > max(status.Use.TPM, notableWaste*status.Limits.TPM):
		status.Note = fmt.Sprintf("token_counting: %s spent %.0f%% of the last minute's tpm on max_tokens that were not written. "+
			"If the provider counts only real tokens, set token_counting: actual. Otherwise lower max_tokens.",
			configured, 100*use.Unwritten/status.Limits.TPM)
	}
}
