// Asks before something grave.

import { capitalised } from "../../src/management/words.ts";
import { Button, Sentence } from "../parts/basics.tsx";
import { Dialog, openDialog } from "../parts/dialog.tsx";

const VERBS: Record<string, string> = { rollback: "roll back", cancel: "delete", close: "disconnect" };

export function confirm(operationVerb: string, warning: string): Promise<boolean> {
  const verb = capitalised(VERBS[operationVerb] ?? operationVerb);
  return new Promise((resolve) =>
    openDialog((close) => {
      const answer = (isWanted: boolean) => () => {
        close();
        resolve(isWanted);
      };
      return (
        <Dialog title={`${verb}?`} close={answer(false)}>
          <div class="form">
            <p>
              <Sentence text={warning} />
            </p>
            <div class="actions">
              <button type="button" class="button" data-first onClick={answer(false)}>
                Cancel
              </button>
              <Button kind="danger" onClick={answer(true)}>
                {verb}
              </Button>
            </div>
          </div>
        </Dialog>
      );
    }),
  );
}
