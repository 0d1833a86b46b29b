package job

import "testing"

func TestANumberChoosesAnOption(t *testing.T) {
	q := Question{Options: []string{"red", "green", "1"}}
	for typed, want := range map[string]string{
		"2": "green", " 2\n": "green", "3": "1",
		"1": "1", "0": "0", "4": "4", "02": "02", "2 please": "2 please",
	} {
		if got := q.Chosen(typed); got != want {
			t.Errorf("Chosen(%q) = %q, want %q", typed, got, want)
		}
	}
}
