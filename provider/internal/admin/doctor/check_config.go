package doctor

import "context"

func checkConfig(_ context.Context, d *Doctor) []Finding {
	if d.Installed == nil {
		return nil
	}
	return judgeConfig(d.Installed.ConfigErr, d.installer())
}

func judgeConfig(readErr error, by installer) []Finding {
	if readErr == nil {
		return nil
	}
	return []Finding{fail(readErr.Error(), "apply a good one: "+by.again(" --config FILE --remote-namespace NAMESPACE"))}
}

// noteUnknownConfig stands in for the checks that need the config.
func noteUnknownConfig(_ context.Context, d *Doctor) []Finding {
	if !d.ConfigUnknown {
		return nil
	}
	return []Finding{skip("they depend on the config")}
}
