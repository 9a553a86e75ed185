import { Check, Copy } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";

import { Button } from "./Button";
import { toast } from "./Toasts";

export function Copyable({ label, text }: { label: string; text: string }): ReactNode {
  const input = useRef<HTMLInputElement>(null);
  const [copied, setCopied] = useState<string>();
  const copy = async (): Promise<void> => {
    try {
      await navigator.clipboard.writeText(text);
      setCopied(text);
    } catch {
      // A page that is served without TLS has no clipboard, except on localhost.
      input.current?.select();
      toast("The text is selected; copy it with the keyboard.");
    }
  };
  return (
    <div className="copyable">
      <input
        ref={input}
        className="mono"
        readOnly
        aria-label={label}
        value={text}
        onFocus={(event) => event.target.select()}
      />
      <Button icon={copied === text ? Check : Copy} onClick={() => void copy()}>
        {copied === text ? "Copied" : "Copy"}
      </Button>
    </div>
  );
}
