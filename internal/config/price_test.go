package config

import "testing"

func TestEachTokenIsPricedOnce(t *testing.T) {
	c := mustParse(t, `
providers:
  p:
    models:
      cached: {price: {input: 3, output: 15, cache_read: 0.25, cache_write: 3.75}}
      plain: {price: {input: 3, output: 15}}
      free: {price: {}}
      unpriced: {}
`)
	equal(t, "with cache prices", *c.Cost("p", "cached", 1103, 10, 1000, 100), (3*3+10*15+1000*0.25+100*3.75)/1e6)
	equal(t, "without", *c.Cost("p", "plain", 1103, 10, 1000, 100), (1103*3+10*15)/1e6)
	equal(t, "with counts that cannot be", *c.Cost("p", "cached", 0, -10, 1000, 0), 1000*0.25/1e6)
	equal(t, "a free model", c.Cost("p", "free", 5, 5, 0, 0), new(0.0))
	equal(t, "an unpriced one", c.Cost("p", "unpriced", 5, 5, 0, 0), nil)
}
