package connect

import "time"

// callSeconds outlasts the longest job_wait.
const callSeconds = 3660

// CallTimeout returns how long the repository's file lets a call of Remit's server take
// in Codex or OpenCode. It is 0 for another client, and if the file does not say.
func CallTimeout(client Client, root string) (timeout time.Duration) {
	switch client {
	case Codex:
		tomlEdit(codexConfig, func(d tomlDocument) {
			switch seconds := d.get(codexServer + ".tool_timeout_sec").(type) {
			case int64:
				timeout = time.Duration(seconds) * time.Second
			case float64:
				timeout = time.Duration(seconds * float64(time.Second))
			}
		}).inspect(root)
	case OpenCode:
		jsonEdit(openCodeConfig(root), func(d *jsonDocument) {
			timeout = time.Duration(decode[int](d, openCodeServer+"/timeout")) * time.Millisecond
		}).inspect(root)
	default:
	}
	return max(timeout, 0)
}
