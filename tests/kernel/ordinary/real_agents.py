"""Claude Code and Codex as a user has them: logged in, and with hooks and instructions of their own."""

import hashlib
import json

from toolchains import fetched

OWN_INSTRUCTIONS = "Answer like a lighthouse keeper."
OWN_HOOK = "echo ran >>own-hook"
KEY = "sk-made-up-0123456789abcdefghij"


class Claude:
    tools, banner, prompt_sign = ["claude"], "Claude Code v", "❯"

    def install(self, lab, url):
        """Returns the command and its variables."""
        state = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]]},
            "projects": {str(lab.ws): {"hasTrustDialogAccepted": True}},
        }
        lab.write(lab.home / ".claude.json", json.dumps(state))
        lab.mkdir(lab.home / ".local/share")
        allowed = {"allow": ["Bash", "Read"], "disableAutoMode": "disable"}
        # It draws inline, and Codex on the alternate screen. Emulation leaves no time for animations.
        settings = {"permissions": allowed, "prefersReducedMotion": True, "tui": "default"}
        lab.write(lab.home / ".claude/settings.json", json.dumps(settings))
        hooks = {"PostToolUse": [{"hooks": [{"type": "command", "command": OWN_HOOK}]}]}
        flags = ["--settings", json.dumps({"hooks": hooks}), "--append-system-prompt", OWN_INSTRUCTIONS]
        return [fetched("claude/claude").resolve(), *flags], {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": KEY,
        }

    def shell(self, command):
        return "Bash", {"command": command, "timeout": 240000}

    def read(self, file):
        return "Read", {"file_path": str(file)}


class Codex:
    tools, banner, prompt_sign = ["codex"], "OpenAI Codex (v", "›"

    def install(self, lab, url):
        hook = {"type": "command", "command": OWN_HOOK, "timeout": 60, "async": False}
        file = lab.write(
            lab.home / ".codex/hooks.json", json.dumps({"hooks": {"PostToolUse": [{"hooks": [hook]}]}})
        )
        trusted = json.dumps(
            {"event_name": "post_tool_use", "hooks": [hook]}, sort_keys=True, separators=",:"
        )
        settings = f"""
            model = "mock"
            model_provider = "mock"
            tui.animations = false
            [model_providers.mock]
            name = "mock"
            base_url = "{url}/v1"
            [projects."{lab.ws}"]
            trust_level = "trusted"
            [hooks.state."{file}:post_tool_use:0:0"]
            trusted_hash = "sha256:{hashlib.sha256(trusted.encode()).hexdigest()}"
        """
        lab.write(lab.home / ".codex/config.toml", settings)
        program = fetched("codex/vendor/x86_64-unknown-linux-musl/bin/codex").resolve()
        return [program, "-c", f"developer_instructions={OWN_INSTRUCTIONS}"], {}

    def shell(self, command):
        return "exec_command", {"cmd": command, "yield_time_ms": 30000}

    def read(self, file):
        return self.shell(f"cat {file}")
