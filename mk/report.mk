# The report in a real browser; docs/speed.md explains it.
.PHONY: report-browser

BROWSER_TOOLS := target/browser

report-browser: tools
	@command -v chromium >/dev/null || $(NEED) chromium
	@command -v npm >/dev/null || $(NEED) nodejs npm
	[ -d $(BROWSER_TOOLS)/node_modules/playwright-core ] || npm install --prefix $(BROWSER_TOOLS) playwright-core@1
	$(E2E) --ignored --test-threads 1 report::browser_
