package config

import "slices"

func (v *validator) checkPools() {
	for name, pool := range v.Pools {
		at := keyPath{"pools", name}
		if !plainName.MatchString(name) {
			v.add(at, "a pool's name may hold only letters, digits and _ . -")
		}
		notNegative(v, at.to("affinity_wait"), pool.Affinity())
		for i, member := range pool.Members {
			v.checkMember(at.to("members", i), member, pool.Members[:i])
		}
		if len(pool.Members) == 0 {
			v.add(at, "the pool is empty: it needs members, like [{provider: east}, {provider: west}]")
		} else if !slices.ContainsFunc(pool.Members, func(m Member) bool { return !m.Overflow() }) {
			v.add(at.to("members"), "has only overflow members; leave overflow_after out of at least one")
		}
	}
}

func (v *validator) checkMember(at keyPath, m Member, earlier []Member) {
	v.checkProviderName(at, m.Provider)
	if isPattern(m.Model) {
		v.add(at.to("model"), "cannot be a pattern; leave it out to pass the client's name on")
	}
	if slices.ContainsFunc(earlier, func(other Member) bool { return other.Key() == m.Key() }) {
		v.add(at, "the member %q is repeated with the same model", m.Provider)
	}
	if m.Overflow() {
		notNegative(v, at.to("overflow_after"), *m.OverflowAfter)
	}
}
