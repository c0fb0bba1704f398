package provider

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"testing"
)

func TestTheManualListsEachClassWithItsScope(t *testing.T) {
	classes := []class{noConnection, noCredential, connectTimeout, answerTimeout, readTimeout, brokenOff, badReply, answerTooLarge, refusedRequest}
	for _, rule := range rules {
		classes = append(classes, rule.class)
	}
	inCode, inManual := map[string]bool{}, map[string]bool{}
	for _, c := range classes {
		inCode[fmt.Sprintf("`%s` | %s", c.code, c.scope)] = true
	}
	page, err := os.ReadFile("../../docs/failures.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range regexp.MustCompile("`\\w+` \\| (request|endpoint|account)").FindAllString(string(page), -1) {
		inManual[row] = true
	}
	if !maps.Equal(inCode, inManual) {
		t.Errorf("the code has\n%q\nand the manual\n%q", slices.Sorted(maps.Keys(inCode)), slices.Sorted(maps.Keys(inManual)))
	}
}
