import { z } from 'zod';

export const Time = z.iso.datetime();
export const Text = z.string().nullable();
export const Count = z.int().min(0);
export const ExplanationReply = z.object({ reason: z.string(), message: z.string(), fix: z.string() });
