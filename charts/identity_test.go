package charts_test

import (
	"maps"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
)

func TestOnlyWorkersGetTheCloudIdentity(t *testing.T) {
	const annotation = "eks.amazonaws.com/role-arn"
	made := render(t, everything)
	if account := find[core.ServiceAccount](t, made, "sluice-worker"); !strings.HasPrefix(account.Annotations[annotation], "arn:aws:iam::") {
		t.Errorf("the account has %v", account.Annotations)
	}
	existing := render(t, "--set=worker.serviceAccount.name=ours")
	for want, r := range map[string]release{"sluice-worker": made, "ours": existing, "": render(t)} {
		for _, role := range roles {
			if got := r.pod(t, role).Spec.ServiceAccountName; got != map[string]string{"worker": want}[role] {
				t.Errorf("%s runs as %q, where workers should run as %q", role, got, want)
			}
		}
	}
	if len(existing["ours"]) > 0 {
		t.Error("an account that exists was made again")
	}

	changed := render(t, everything, "--set=worker.serviceAccount.annotations.other=x")
	for _, role := range roles {
		if replaced := !maps.Equal(made.pod(t, role).Annotations, changed.pod(t, role).Annotations); replaced != (role == "worker") {
			t.Errorf("another identity replaces %s: %t", role, replaced)
		}
	}
	if _, err := helm(t, "template", "./sluice", "--set=worker.serviceAccount.annotations.other=x"); err == nil || !strings.Contains(err.Error(), "need worker.serviceAccount.create") {
		t.Errorf("annotations with no account: %v", err)
	}
}
