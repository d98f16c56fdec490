// Package gpptest holds only tests. They take the policy model from a policy's
// text to a verified packet, through the real commands and the real client.
package gpptest
