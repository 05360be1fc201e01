package job

import (
	"strconv"
	"strings"
	"time"
)

// ParseDuration is time.ParseDuration that also takes a number of days, such as 30d.
func ParseDuration(text string) (time.Duration, error) {
	if number, ok := strings.CutSuffix(text, "d"); ok {
		count, err := strconv.ParseInt(number, 10, 16)
		return time.Duration(count) * 24 * time.Hour, err
	}
	return time.ParseDuration(text)
}
